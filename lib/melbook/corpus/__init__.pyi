from .batching import Batch as Batch, BucketSampler as BucketSampler, Example as Example, collate as collate
from .manifest import read_manifest as read_manifest, write_manifest as write_manifest
from .records import Manifest as Manifest, ManifestSource as ManifestSource, Record as Record
from .sets import Sets as Sets, split_sets as split_sets
from .speech_corpus import SpeechCorpus as SpeechCorpus, demo_corpus as demo_corpus, prepare_corpus as prepare_corpus
