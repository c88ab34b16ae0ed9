from .dual_encoder import DualEncoder as DualEncoder, PairBatches as PairBatches, embed as embed
from .items import load_embeddings as load_embeddings, load_items as load_items
from .scoring import score_retrieval as score_retrieval
