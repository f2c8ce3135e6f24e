from .bayes.gamma import Gamma as Gamma
from .detector import Camera as Camera
from .detector import calibrate as calibrate
from .errors import PhotonBayesError as PhotonBayesError
from .threads import use_threads as use_threads

__version__: str
