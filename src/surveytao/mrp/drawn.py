"""An MRP with its figure. A study draws apart, so that a new look republishes nothing."""

from pathlib import Path

from surveytao.mrp.results import MrpFit


class DrawnMrpFit(MrpFit):
    def write(self, folder: str | Path, is_simulated: bool = False) -> None:
        from surveytao.mrp.plots import draw_estimates

        super().write(folder)
        draw_estimates(Path(folder), is_simulated=is_simulated)
