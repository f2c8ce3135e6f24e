from .bayes.gamma import Gamma as Gamma
from .detector import Camera as Camera
from .detector import calibrate as calibrate
from .errors import PhotonBayesError as PhotonBayesError
from .io import Stack as Stack
from .io import read as read
from .priors.evidence import log_bayes_factor as log_bayes_factor
from .priors.evidence import log_evidence as log_evidence
from .priors.patch import PatchPrior as PatchPrior
from .threads import use_threads as use_threads

__version__: str
