from .errors import PhotonBayesError as PhotonBayesError
from .threads import use_threads as use_threads

__version__: str
