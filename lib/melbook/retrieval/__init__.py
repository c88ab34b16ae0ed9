"""Match media with captions, and measure how well."""

from melbook.retrieval.dual_encoder import DualEncoder, PairBatches, embed
from melbook.retrieval.items import RetrievalItems, load_items
from melbook.retrieval.saved import load_embeddings
from melbook.retrieval.scoring import score_retrieval

__all__ = ["DualEncoder", "PairBatches", "RetrievalItems", "embed", "load_embeddings", "load_items", "score_retrieval"]
