"""Earlier names of what `crops` holds."""

from softbio.data.crops import CropCache as Faces
from softbio.data.crops import FaceCropper as Cutter

__all__ = ["Cutter", "Faces"]
