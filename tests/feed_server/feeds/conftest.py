from tests.promises.conftest import app

__all__ = ["app"]
