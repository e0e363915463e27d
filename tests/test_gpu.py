import json
import sys

import pytest
import torch
from conftest import ANT, GRID, PHASES, SKILLS, TINY, fit, summary
from test_ppo import train
from test_resuming import signal_at

from skillgraft.datamodules import ExperienceDataModule
from skillgraft.datamodules.collection import make_collector
from skillgraft.envs import Ant, BatchedEnv, Centipede, Hopper, Locomotion, Navigation, ShadowGrid
from skillgraft.modules import Agent, Network, PPOModule

GPU = ["--trainer.accelerator=gpu"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# On Warp's CPU device, each body's kernels take a minute to compile the first time.
WARP_DEVICES = [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=needs_gpu)]


@needs_gpu
@pytest.mark.parametrize("phase", PHASES)
def test_every_phase_trains_and_resumes_on_a_gpu_and_then_on_the_cpu(command, tmp_path, runs, phase):
    words = runs.words(phase)
    assert command("fit", *words, *GPU, "--data.total_frames=1024", "--out", tmp_path, signal_at(1)).status == 143
    fit(tmp_path, *words, *GPU, frames=1024)
    assert summary(fit(tmp_path, *words, "--trainer.accelerator=cpu", frames=1500))["frames"] >= 1500


@needs_gpu
@pytest.mark.parametrize("objective", ["VIC", "VALOR", "DADS", "METRA", "Directional"])
def test_every_objective_trains_on_a_gpu(tmp_path, objective):
    words = [*SKILLS, "--model.features=WholeState", f"--model.objective={objective}", *GRID, *TINY, *GPU]
    assert summary(fit(tmp_path, *words, frames=700))["frames"] >= 700


@needs_gpu
def test_the_captured_loss_trains_as_running_it_does():
    class Yours(PPOModule):
        """A class from outside the package, whose loss is never recorded."""

    results = []
    for kind in (PPOModule, Yours):
        torch.manual_seed(0)
        module = kind(entropy_coeff=0.1, anneal_entropy=True, epochs=2)
        train(module, ExperienceDataModule(Navigation(), 32, 16, 1024), accelerator="gpu")
        results.append(module.state_dict())
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@needs_gpu
def test_a_recipe_runs_on_a_gpu(command, tmp_path):
    settings = ["--set", "all.trainer.accelerator=gpu", "--set", "all.data.total_frames=8192"]
    assert command("run", "gridworld", "--only", "value", *settings, "--out", tmp_path).status == 0
    assert torch.load(tmp_path / "value/seed-0/last.ckpt")["ExperienceDataModule"]["ranks"][0]["device"] == "cuda"


@needs_gpu
def test_it_learns_the_gridworld_on_a_gpu(tmp_path):
    words = ["--data.num_envs=128", "--model.minibatch_size=512", "--model.gamma=0.9", "--model.entropy_coeff=0.03"]
    assert summary(fit(tmp_path, *GRID, *GPU, *words, frames=150_000))["success"] == 1


@needs_gpu
@pytest.mark.parametrize("task", [ShadowGrid, lambda: Navigation(backend="warp")], ids=["grid", "warp"])
def test_collection_never_waits_for_the_gpu(task):
    env = BatchedEnv(task(), 64, device="cuda:0")
    collector = make_collector(env, Agent(Network(), env.spaces).cuda().act, 40)
    collector.rollout()
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert collector.rollout()["next", "observation"].is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("device", WARP_DEVICES)
@pytest.mark.parametrize(
    "task",
    [Navigation(), Locomotion(Ant()), Locomotion(Hopper()), Locomotion(Centipede(4))],
    ids=["navigation", "ant", "hopper", "centipede"],
)
def test_warp_agrees_with_the_cpu_engine(task, device):
    pytest.importorskip("mujoco_warp")
    cpu, warp = BatchedEnv(task.replace(), 4), BatchedEnv(task.replace(backend="warp"), 4, device=device)
    cpu.reset()
    warp.reset()
    warp.task.set_state(cpu.task.physics.qpos, cpu.task.physics.qvel)
    for name in task.state_names:
        setattr(warp.task, name, getattr(cpu.task, name).float().to(device))
    states = cpu.task.model.nq + cpu.task.model.nv - task.body.hidden_positions
    generator = torch.Generator().manual_seed(0)
    for _ in range(8):
        action = 0.6 * torch.rand(4, task.spaces.action_size, generator=generator) - 0.3
        ours, theirs = warp.advance(action), cpu.advance(action)
        torch.testing.assert_close(
            ours["observation"][:, :states].cpu(), theirs["observation"][:, :states], atol=5e-3, rtol=0
        )
        torch.testing.assert_close(ours["reward"].cpu(), theirs["reward"], atol=5e-3, rtol=0)
        assert ((ours["observation"].cpu() - theirs["observation"]).abs() < 0.05).float().mean() > 0.98
        assert torch.equal(ours["done"].cpu(), theirs["done"])
    before = warp.task.observe()[0]
    after = warp.restart(torch.tensor([False, True, False, False]))[0]
    assert (before != after).any(-1).tolist() == [False, True, False, False]


def test_a_warp_run_is_evaluated_and_used_as_a_source_without_warp(command, tmp_path, runs, monkeypatch):
    contents = torch.load(runs("ant") / "last.ckpt")
    contents["skillgraft"]["data"]["init_args"]["env"]["init_args"]["backend"] = "warp"
    torch.save(contents, tmp_path / "warp.ckpt")
    monkeypatch.setitem(sys.modules, "skillgraft.envs.physics.warp", None)
    assert json.loads(command("evaluate", tmp_path / "warp.ckpt").out) == json.loads(
        command("evaluate", runs("ant")).out
    )
    assert summary(fit(tmp_path / "skills", *SKILLS, f"--model.source={tmp_path / 'warp.ckpt'}", *ANT, *TINY))["frames"]


@needs_gpu
def test_it_learns_to_run_on_warp(tmp_path):
    pytest.importorskip("mujoco_warp")
    sizes = ["--data.num_envs=2048", "--data.rollout_length=32", "--model.minibatch_size=2048"]
    run = fit(tmp_path, "--config=ant-locomotion", "--data.env.backend=warp", *GPU, *sizes, frames=3_000_000)
    assert summary(run)["distance"] > 20  # On the threaded simulator, which it never saw.


@pytest.mark.parametrize("device", WARP_DEVICES)
def test_a_diverged_warp_copy_ends_its_episode(device):
    pytest.importorskip("mujoco_warp")
    env = BatchedEnv(Navigation(backend="warp"), 2, device=device)
    env.reset()
    env.task.physics.qvel[1] = 1e11
    step = env.advance(torch.zeros(2, 8))
    assert step["terminated"].flatten().tolist() == [False, True] and step["observation"].isfinite().all()
    env.carry_on(step)
    assert not env.advance(torch.zeros(2, 8))["done"].any()
