from . import simulate as simulate
from .analysis.regions.measuring import Measurement as Measurement
from .analysis.regions.measuring import measure as measure
from .bayes.beta import Beta as Beta
from .bayes.decisions import Decision as Decision
from .bayes.decisions import detect as detect
from .bayes.decisions import discoveries as discoveries
from .bayes.dirichlet import Dirichlet as Dirichlet
from .bayes.gamma import Gamma as Gamma
from .bayes.normal import Normal as Normal
from .bayes.risk import bayes_risk as bayes_risk
from .detector import Camera as Camera
from .detector import calibrate as calibrate
from .errors import PhotonBayesError as PhotonBayesError
from .io import Stack as Stack
from .io import read as read
from .pipeline.fitting import fit as fit
from .pipeline.fitting import infer as infer
from .pipeline.model import Model as Model
from .pipeline.posterior import Posterior as Posterior
from .priors.evidence import log_bayes_factor as log_bayes_factor
from .priors.evidence import log_evidence as log_evidence
from .priors.local import LocalPrior as LocalPrior
from .priors.patch import PatchPrior as PatchPrior
from .threads import use_threads as use_threads

__version__: str
