from .devices import choose_device as choose_device, seed_everything as seed_everything
from .fitting import Training as Training, fit as fit
from .gathering import gather as gather, gather_to_file as gather_to_file, shard as shard
from .launch import run_in_processes as run_in_processes
from .learning_rate import set_learning_rate as set_learning_rate
from .random_batches import RandomBatches as RandomBatches
from .trainable import Objective as Objective, Trainable as Trainable
