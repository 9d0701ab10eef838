from tests.components.text.conftest import bert, one_thread

__all__ = ["bert", "one_thread"]
