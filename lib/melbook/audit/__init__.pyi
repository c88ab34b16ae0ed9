from .auditing import audit_corpus as audit_corpus
from .findings import Audit as Audit, Finding as Finding
from .review import show_review as show_review
