"""Puts harness_ext.pth at the top of site-packages, which pyproject.toml cannot express."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

PTH = "harness_ext.pth"


class BuildWithPth(build_py):
    def run(self) -> None:
        super().run()
        install = self.get_finalized_command("install")
        folder = Path(install.install_lib if self.editable_mode else self.build_lib)
        folder.mkdir(parents=True, exist_ok=True)
        self.copy_file(PTH, str(folder / PTH))


setup(cmdclass={"build_py": BuildWithPth})
