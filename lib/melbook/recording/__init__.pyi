from .prompts import order_prompts as order_prompts, read_prompts as read_prompts, sound_coverage as sound_coverage
from .recorder import show_recorder as show_recorder
from .takes import Take as Take, read_takes as read_takes
