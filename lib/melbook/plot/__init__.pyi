from .answer import show_answer as show_answer
from .display import Live as Live, show as show, show_animation as show_animation, show_table as show_table
from .exercises import check_exercise as check_exercise
from .figures import (
    plot_drift as plot_drift,
    plot_history as plot_history,
    plot_images as plot_images,
    save_pdf as save_pdf,
)
from .interactive import with_sliders as with_sliders
from .next_notebook import show_next_notebook as show_next_notebook
from .sound import (
    plot_attention as plot_attention,
    plot_matrix as plot_matrix,
    plot_mel as plot_mel,
    plot_spectrogram as plot_spectrogram,
    plot_waveform as plot_waveform,
)
from .style import label as label, subplots as subplots
