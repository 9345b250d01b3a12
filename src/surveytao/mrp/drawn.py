"""An MRP with its figure. A study draws apart, so that a new look republishes nothing."""

from pathlib import Path

from surveytao.mrp.results import MrpFit


class DrawnMrpFit(MrpFit):
    def _draw(self, folder: Path, is_simulated: bool) -> None:
        from surveytao.mrp.plots import draw_estimates

        if self.summary["converged"]:
            draw_estimates(folder, is_simulated=is_simulated)
