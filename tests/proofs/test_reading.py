"""Certificates are written as they were read."""

import json
from dataclasses import dataclass

import pytest

import ratreal
from ratreal.proofs.network import certificate as network_certificate
from ratreal.proofs.ode import certificate as ode_certificate
from ratreal.proofs.reading import INTEGER, Rejected, each, omitted_if, structure


@dataclass(frozen=True)
class Sample:
    size: int
    extra: tuple[int, ...] | None = None


SAMPLE = structure(Sample, size=INTEGER, extra=omitted_if(None, each(INTEGER)))


@pytest.mark.parametrize(("value", "data"), [(Sample(0), {"size": 0}), (Sample(1, ()), {"size": 1, "extra": []})])
def test_an_optional_field_is_left_out_only_at_its_default(value, data):
    assert SAMPLE.write(value) == data
    assert SAMPLE.read(data, "a sample") == value


@pytest.mark.parametrize("data", [None, {"extra": []}, {"size": True}, {"size": 1, "more": 2}, {"size": 1, "extra": 2}])
def test_missing_unknown_and_mistyped_fields_are_rejected(data):
    with pytest.raises(Rejected):
        SAMPLE.read(data, "a sample")


@pytest.mark.parametrize("model", ["sir", "goodwin", ratreal.Network(A=[[1, 1], [1, 1]], C=[2, 4], x0=[1, 1])])
def test_a_certificate_is_written_again_byte_for_byte(model):
    module, model = (ode_certificate, ratreal.load(model)) if isinstance(model, str) else (network_certificate, model)
    report = ratreal.check(model, seed=1)
    _, evidence = module.read_certificate(report.certificate(), model)
    assert json.dumps(evidence.certificate(report.to_json())) == json.dumps(report.certificate())
