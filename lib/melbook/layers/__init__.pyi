from .basic import ConvStack as ConvStack, MaskedBatchNorm as MaskedBatchNorm
from .padding import masked_mean as masked_mean, pad_sequences as pad_sequences, sequence_mask as sequence_mask
from .positions import ScaledPositionalEncoding as ScaledPositionalEncoding
from .prenets import DecoderPrenet as DecoderPrenet, EncoderPrenet as EncoderPrenet, Postnet as Postnet
from .weights import count_parameters as count_parameters, initialise_weights as initialise_weights
