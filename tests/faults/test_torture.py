"""Failed allocations, guard pages and shared sessions, through the program `torture`."""

import json

import onnx
import pytest
from cases import write_case
from small_models import vision

from tests.isa.kernel_models import TABLES


def test_any_allocation_or_thread_may_fail(torture, small_cases, is_sanitized):
    failed = torture("sweep-new" if is_sanitized else "sweep", small_cases)
    assert failed["allocations"] > 2000
    assert failed["threads"] > 0


def test_in_parallel_mode_and_with_a_profile(torture, small_cases, tmp_path):
    failed = torture("sweep-new", small_cases, execution_mode="parallel", enable_profiling="true")
    assert failed["threads"] > 0
    profiles = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert any(event["cat"] == "Node" for profile in profiles for event in profile)


def test_with_external_data(torture, tmp_path):
    model, feeds = vision()
    onnx.save(model, tmp_path / "any.onnx", save_as_external_data=True, location="weights")
    case = write_case(tmp_path / "case", model, feeds)
    assert torture("sweep-new", [case], optimized_model_data_file="saved.data")["allocations"] > 500
    assert (tmp_path / "saved.data").exists()


def test_each_operator_survives_failed_allocations(torture, operator_cases):
    assert torture("sweep-new", operator_cases)["allocations"] > 1000


@pytest.fixture
def guard_each_table(torture, small_cases):
    def guard(cases):
        tables = {torture("guard", small_cases, isa)["kernels"] for isa in TABLES}
        assert "scalar" in tables
        for isa in tables:
            torture("guard", cases, isa)

    return guard


def test_kernels_keep_within_their_buffers(guard_each_table, kernel_cases):
    guard_each_table(kernel_cases)


@pytest.mark.full
def test_every_case_keeps_within_its_buffers(guard_each_table, all_cases):
    guard_each_table(all_cases)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["sequential", "parallel"])
def test_every_case_survives_failed_allocations(torture, all_cases, mode):
    assert torture("sweep-new", all_cases, execution_mode=mode)["allocations"] > 10_000


@pytest.mark.parametrize("mode", ["sequential", "parallel"])
def test_threads_share_a_session(torture, small_cases, operator_cases, mode):
    torture("share", small_cases + operator_cases, execution_mode=mode)


@pytest.mark.full
def test_threads_share_every_case(torture, kernel_cases, all_cases):
    torture("share", kernel_cases + all_cases)
