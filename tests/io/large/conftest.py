import pytest
from large_tables import INPUTS, TARGETS, error_of, long_table, small_model


@pytest.fixture(scope="session")
def table():
    return long_table()


@pytest.fixture(scope="session")
def error_in_memory(table):
    return error_of(small_model().fit(table[INPUTS], table[TARGETS]))
