from .dual_encoder import DualEncoder as DualEncoder, PairBatches as PairBatches, embed as embed
from .embedding_files import load_embeddings as load_embeddings
from .items import RetrievalItems as RetrievalItems, load_items as load_items
from .scoring import score_retrieval as score_retrieval
