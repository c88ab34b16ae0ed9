"""Find what is wrong with a corpus."""

from melbook.audit.auditing import audit_corpus
from melbook.audit.findings import Audit, Finding
from melbook.audit.planting import plant_faults

__all__ = ["Audit", "Finding", "audit_corpus", "plant_faults"]
