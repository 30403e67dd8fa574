"""DQN on CartPole with a deque of namedtuples, a warm-up, a target network and count() inside each episode."""

import copy
import random
from collections import deque, namedtuple
from itertools import count

import gymnasium as gym
import numpy as np
import torch
from torch import nn

EPISODES, WARMUP, BATCH, SYNC_EVERY, GAMMA = 6, 30, 16, 10, 0.98
Step = namedtuple("Step", "obs action reward next_obs done")

random.seed(8)
torch.manual_seed(8)
env = gym.make("CartPole-v1", max_episode_steps=19)
env.reset(seed=8)
env.action_space.seed(8)

q_net = nn.Sequential(nn.Linear(4, 24), nn.ReLU(), nn.Dropout(0.1), nn.Linear(24, 2))
target_net = copy.deepcopy(q_net).eval()
optimizer = torch.optim.Adam(q_net.parameters(), lr=2e-3)
memory = deque(maxlen=64)
epsilon = 1.0
total_steps = 0


def act(obs):
    if random.random() < epsilon:
        return int(env.action_space.sample())
    with torch.no_grad():
        return q_net(torch.from_numpy(obs)).argmax().item()


def learn():
    sample = random.sample(memory, BATCH)
    batch = Step(*(torch.as_tensor(np.array(column)) for column in zip(*sample)))  # noqa: B905
    with torch.no_grad():
        target = batch.reward.float() + GAMMA * target_net(batch.next_obs).max(1).values * ~batch.done
    loss = nn.functional.huber_loss(q_net(batch.obs)[torch.arange(BATCH), batch.action], target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


for episode in range(EPISODES):
    obs, _ = env.reset()
    losses = []
    for t in count():
        action = act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        memory.append(Step(obs, action, reward, next_obs, terminated))
        obs = next_obs
        total_steps += 1
        if len(memory) >= WARMUP:
            losses.append(learn())
            epsilon = max(0.1, epsilon * 0.98)
        if total_steps % SYNC_EVERY == 0:
            target_net.load_state_dict(q_net.state_dict())
        if terminated or truncated:
            with open("episodes.log", "a") as f:
                f.write(f"episode {episode} length {t + 1} epsilon {epsilon!r} losses {losses!r}\n")
            break

env.close()
torch.save(target_net.state_dict(), "target.pt")
torch.save(q_net.state_dict(), "final.pt")
