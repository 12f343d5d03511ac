import dataclasses

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import unhiss
from tests.neural.test_first_format import FROZEN
from tests.signals import RATE, snr_db, speech, white, with_noise
from unhiss.cli import cli
from unhiss.framing import Framer, make_grid
from unhiss.neural.features import BANDS, FEATURES, LINES, OUTPUTS, TOP_BANDS, Features
from unhiss.neural.inference import Causal, TwoWay
from unhiss.neural.model import read_model, shipped
from unhiss.training.neural.material import Clip, Material, Source
from unhiss.training.neural.scenes import Scene, Scenes
from unhiss.training.neural.synthesis import SEGMENT

torch = pytest.importorskip("torch", reason="needs the train extra")
onnx = pytest.importorskip("onnx", reason="needs the train extra")

from unhiss.training.neural import batches  # noqa: E402
from unhiss.training.neural import run as neural  # noqa: E402
from unhiss.training.neural import trainer as training  # noqa: E402
from unhiss.training.neural.export import export, recover  # noqa: E402
from unhiss.training.neural.losses import Loss  # noqa: E402
from unhiss.training.neural.network import Network  # noqa: E402
from unhiss.training.neural.trainer import Trainer  # noqa: E402
from unhiss.training.neural.validation import Validation  # noqa: E402


def spectra_of(samples):
    return Framer(make_grid(RATE)).analyse(samples[: len(samples) // 256 * 256])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(training, "CPU_CLIPS", 2)


def material_of(voice, noise, rate=RATE):
    return Material(*([Source("a", [Clip.of(samples, rate)])] for samples in (voice, noise)))


def example_of(scene):
    return batches.Example(*(torch.from_numpy(part)[None] for part in batches.Example.of(scene)))


@pytest.fixture
def scenes():
    return Scenes(material_of(speech(5), white(3 * RATE)))


@pytest.fixture
def folders(tmp_path):
    for name, samples in ("speech", speech(4)), ("noise", white(3 * RATE, 0.1)):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.flac", samples, RATE)
    return [tmp_path / "speech"], [tmp_path / "noise"]


@pytest.mark.parametrize("two_way", [False, True])
def test_the_graph_computes_what_the_network_does(two_way):
    model = read_model(shipped(two_way))
    network = recover(model)
    assert export(network) == model, "the shipped file is not what `export` writes today"
    spectra = Framer(make_grid(48000)).analyse(with_noise(speech(1.2, 48000)))
    with torch.no_grad():
        expected = network(torch.from_numpy(Features()(spectra)[0])[:, None], network.rest())[0][
            :, 0
        ].sigmoid()
    if two_way:
        run = TwoWay(model)
        gains = run(np.pad(spectra, ((0, run.stride - len(spectra)), (0, 0))))[run.lookahead :][
            : len(spectra)
        ]
    else:
        run = Causal(model)
        gains = np.concatenate([run(part) for part in np.split(spectra, [1, 30])])
    np.testing.assert_allclose(gains, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["neural", "neural-offline"])
def test_training_goes_on_from_format_1_with_the_same_gains(name):
    old, spectra = read_model(FROZEN / f"{name}.onnx"), spectra_of(with_noise(speech(2.048)))
    before, after = (
        (TwoWay if old.two_way else Causal)(model)(spectra) for model in (old, export(recover(old)))
    )
    assert after.shape[1] == OUTPUTS
    np.testing.assert_allclose(after[:, :LINES], before, atol=1e-4)


def test_a_model_file_is_plain_onnx():
    model = onnx.load(shipped(two_way=True))
    onnx.checker.check_model(model)
    assert model.metadata_props[0].value.startswith("format=2 kind=two-way sha256=")


def test_the_causal_network_cannot_see_ahead():
    network, features = (
        recover(read_model(shipped(two_way=False))),
        torch.zeros(9, 1, BANDS + TOP_BANDS, FEATURES),
    )
    before = network(features, network.rest())[0]
    features[5] = 1
    changed = (network(features, network.rest())[0] != before).flatten(1).any(1)
    assert changed.tolist() == [False] * 5 + [True] * 4


@pytest.mark.parametrize("nearest", [False, True])
def test_scenes_are_finite_even_from_recordings_with_digital_silence(nearest):
    gappy = np.pad(white(800), (0, 9 * 48000))
    scenes, rng = Scenes(material_of(gappy, gappy, 48000), nearest), np.random.default_rng(0)
    for _ in range(60):
        scene = scenes.draw(rng, segments=1)
        features = batches.every_frame(Features(), scene.noisy)
        assert scene.noisy.dtype == scene.clean.dtype == np.complex64
        assert len(features) == SEGMENT
        assert np.isfinite(features).all()


def test_the_disturbance_ranks_noise_as_pesq_does():
    loss, clean = Loss(), speech(3, lead_s=0.3)
    scale = float(1 / np.sqrt(np.mean(np.sum(abs(spectra_of(clean)[:, 10:109]) ** 2, 1))))

    def barks(samples):
        return (
            loss.reanalyse(torch.from_numpy(scale * spectra_of(samples))[None]).square().sum(-1) @ loss.barks
        )

    for snr in 10, 25, 35, 45, 120:
        noisy = with_noise(clean, snr)
        raw = 4.5 - loss.disturbance(barks(noisy), barks(clean)).item()
        mos = 0.999 + 4 / (1 + np.exp(3.8224 - 1.3669 * raw))  # ITU-T P.862.2
        assert mos == pytest.approx(unhiss.metrics.pesq(clean, noisy, RATE), abs=0.4)


def test_the_loss_prefers_a_clean_recording_untouched(scenes):
    scene = scenes.draw(np.random.default_rng(0), segments=1)
    example, untouched = (
        example_of(dataclasses.replace(scene, noisy=scene.clean)),
        torch.ones(1, SEGMENT, LINES),
    )
    dull = untouched * torch.linspace(1, 0.7, LINES)
    answers = (
        torch.nn.functional.pad(gains.logit(1e-6), (0, OUTPUTS - LINES))
        for gains in (untouched, dull, 0.8 * untouched)
    )
    best, *others = (Loss()(answer, example).item() for answer in answers)
    assert best < min(others) - 0.1


def test_the_loss_ignores_what_lies_above_a_recordings_bandwidth():
    noisy = Framer(make_grid(48000)).analyse(white(768 * SEGMENT))
    gains = torch.full((1, SEGMENT, 32), 0.5, requires_grad=True)
    Loss().top(gains, example_of(Scene(noisy, 0 * noisy, bandwidth_hz=14000))).backward()
    assert (gains.grad.sum((0, 1)) > 0).tolist() == [True] * 16 + [False] * 16


def test_workers_keep_the_state_of_their_own_lanes(scenes):
    source = batches.Batches(scenes, [torch.zeros(1, 1, 1)], [0], clips=2, workers=2)
    for _ in range(30):
        features, (state,), _ = source.draw()
        # The last feature says how many frames a lane has heard.
        heard = -188 * features[0, :, 0, -1].log()
        assert state.ravel().tolist() == pytest.approx(heard.tolist(), abs=0.5)
        source.carry([state + SEGMENT])


def test_training_from_nothing_learns_and_its_state_is_restored(scenes):
    torch.manual_seed(0)
    trainer, other = (Trainer(Network(two_way=False), scenes, seed=0) for _ in range(2))
    validate = Validation(material_of(speech(3, voice="man"), white(3 * RATE, seed=1)))
    before = validate(trainer.average)
    for _ in range(25):
        trainer.step(0.02)
    assert validate(trainer.average).loss < before.loss - 0.2

    other.restore(trainer.state())
    np.testing.assert_equal(other.state(), trainer.state())


def test_the_command_fine_tunes_a_model_that_enhance_uses(folders, tmp_path):
    output = tmp_path / "mine.onnx"
    arguments = [
        "--speech",
        *folders[0],
        "--noise",
        *folders[1],
        "--rooms",
        *folders[1],
        "-o",
        output,
        "--from",
        "neural-offline",
    ]
    result = CliRunner().invoke(cli, ["train", "neural", *map(str, arguments), "--minutes", "1e-6"])
    assert result.exit_code == 0, result.exception
    assert "PESQ" in result.stderr
    assert "--method neural-offline" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.onnx", "noise", "speech"]
    clean = speech(1)
    assert snr_db(clean, unhiss.enhance(with_noise(clean), RATE, model=output)) > 11


def test_an_interrupted_run_resumes_but_only_as_itself(folders, tmp_path, monkeypatch):
    output, lines, steps = tmp_path / "mine.onnx", [], []
    monkeypatch.setattr(neural, "_CHECKPOINT_S", 1e-9)

    def progress(done, total):
        steps.append(done)
        if len(steps) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        neural.train(*folders, output, progress=progress)
    assert not output.exists()
    checkpoint = neural.checkpoint_path(output)
    saved = checkpoint.read_bytes()

    with pytest.raises(unhiss.InputError, match="another starting model"):
        neural.train(*folders, output, start="neural")
    checkpoint.write_bytes(saved[:5000] + bytes(100) + saved[5100:])
    with pytest.raises(unhiss.InputError, match=r"checkpoint\.npz: the checkpoint is damaged"):
        neural.train(*folders, output)

    checkpoint.write_bytes(saved)
    neural.train(*folders, output, minutes=(steps[1] + 1e-6) / 60, report=lines.append)
    assert " 3 steps" in lines[-1]
    assert not read_model(output).two_way
    assert not checkpoint.exists()


def test_what_would_fail_later_is_refused_first(folders, tmp_path):
    (taken := tmp_path / "taken.onnx").write_bytes(shipped(two_way=False).read_bytes())
    (empty := tmp_path / "empty").mkdir()
    new = tmp_path / "new.onnx"
    for arguments, options, cause in [
        ((*folders, taken), {}, "already exists"),
        ((*folders, taken), {"start": taken, "overwrite": True}, "starts from"),
        ((*folders, folders[0][0] / "a.flac"), {"overwrite": True}, "audio file"),
        ((*folders, tmp_path / "absent" / "new.onnx"), {}, "folder does not exist"),
        ((*folders, new), {"start": "neural", "offline": True}, "is causal"),
        ((*folders, new), {"device": "abacus"}, "cannot train on abacus"),
        ((*folders, new), {"minutes": float("nan")}, "minutes"),
        (([empty], folders[1], new), {}, "no audio files"),
    ]:
        with pytest.raises(unhiss.InputError, match=cause):
            neural.train(*arguments, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "noise", "speech", "taken.onnx"]
