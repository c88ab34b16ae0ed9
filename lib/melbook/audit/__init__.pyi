from .auditing import audit_corpus as audit_corpus
from .findings import Audit as Audit, Finding as Finding
from .planted_faults import plant_faults as plant_faults
