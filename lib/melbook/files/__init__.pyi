from .reading import read_text as read_text
from .sources import source_name as source_name
from .writing import atomic_path as atomic_path
