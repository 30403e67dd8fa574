"""Single-file PPO on a vector environment, with preallocated rollout tensors and shuffled minibatch indices."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

num_envs, num_steps, iterations, update_epochs, minibatch = 3, 16, 5, 3, 12
gamma, lam, clip, lr = 0.99, 0.95, 0.2, 3e-3

if __name__ == "__main__":
    np.random.seed(1)
    torch.manual_seed(1)
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1") for _ in range(num_envs)])
    # The first two outputs are the logits of the actions, and the third is the value.
    agent = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Dropout(0.05), nn.Linear(32, 3))
    optimizer = torch.optim.Adam(agent.parameters(), lr=lr, eps=1e-5)

    obs = torch.zeros(num_steps, num_envs, 4)
    actions = torch.zeros(num_steps, num_envs, dtype=torch.long)
    logprobs, rewards, dones, values, advantages = (torch.zeros(num_steps, num_envs) for _ in range(5))
    next_obs, _ = envs.reset(seed=1)

    for iteration in range(iterations):
        optimizer.param_groups[0]["lr"] = lr * (1 - iteration / iterations)
        with torch.no_grad():
            for step in range(num_steps):
                obs[step] = torch.as_tensor(next_obs)
                out = agent(obs[step])
                dist = Categorical(logits=out[:, :2])
                actions[step] = dist.sample()
                logprobs[step], values[step] = dist.log_prob(actions[step]), out[:, 2]
                next_obs, reward, terminated, truncated, _ = envs.step(actions[step].numpy())
                rewards[step], dones[step] = torch.as_tensor(reward), torch.as_tensor(terminated | truncated)
            next_value, gae = agent(torch.as_tensor(next_obs))[:, 2], 0
            for t in reversed(range(num_steps)):
                alive = 1 - dones[t]
                gae = rewards[t] + gamma * alive * (next_value + lam * gae) - values[t]
                advantages[t], next_value = gae, values[t]

        b_obs, b_actions, b_logprobs = obs.view(-1, 4), actions.view(-1), logprobs.view(-1)
        b_returns = (advantages + values).view(-1)
        b_advantages = ((advantages - advantages.mean()) / (advantages.std() + 1e-8)).view(-1)
        indices = np.arange(num_steps * num_envs)
        for epoch in range(update_epochs):
            np.random.shuffle(indices)
            for start in range(0, len(indices), minibatch):
                mb = indices[start : start + minibatch]
                out = agent(b_obs[mb])
                dist = Categorical(logits=out[:, :2])
                ratio = (dist.log_prob(b_actions[mb]) - b_logprobs[mb]).exp()
                gain = torch.min(ratio * b_advantages[mb], ratio.clamp(1 - clip, 1 + clip) * b_advantages[mb])
                loss = -gain.mean() + 0.5 * (out[:, 2] - b_returns[mb]).pow(2).mean() - 0.01 * dist.entropy().mean()
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
            with open("ppo.log", "a") as f:
                f.write(f"iteration={iteration} epoch={epoch} loss={loss.item()!r} falls={int(dones.sum())}\n")

    envs.close()
    torch.save(agent.state_dict(), "final.pt")
