from .comparison import diff_checkpoints as diff_checkpoints
from .contents import Checkpoint as Checkpoint
from .conversion import average_checkpoints as average_checkpoints, convert_checkpoint as convert_checkpoint
from .inspection import inspect_checkpoint as inspect_checkpoint, verify_checkpoint as verify_checkpoint
from .loading import fetch_weights as fetch_weights, load_checkpoint as load_checkpoint
from .reader import read_checkpoint as read_checkpoint
from .rvc import (
    blend_rvc as blend_rvc,
    edit_rvc_info as edit_rvc_info,
    export_rvc as export_rvc,
    read_rvc_voice as read_rvc_voice,
)
from .saving import CheckpointFolder as CheckpointFolder, save_checkpoint as save_checkpoint
