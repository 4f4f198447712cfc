# What `dvc repro` runs, and with which settings. docs/settings.md lists every setting and its default.

study:
  seeds: [0]
  tasks: [cartpole, taxi, five_zone]      # each gets a report
  experts: [cartpole, taxi, five_zone]    # tasks whose demonstrations are recorded from an expert
  logs: {}                                # tasks whose demonstrations you bring, as `task: path`
  bc: [cartpole, taxi, five_zone]         # each method's tasks
  gail: [cartpole, taxi, five_zone]
  hql: [cartpole, taxi]
  ppo: [taxi]
  dqn: []
  diffuser: []
  variants: []                            # as in {name: gail_trpo, method: gail, task: taxi}
  data_efficiency: []                     # as in {method: bc, task: taxi, sizes: [5, 20, 80]}

tasks:
  cartpole: {id: CartPole-v1}
  taxi: {id: Taxi-v4}
  lunar_lander: {id: LunarLander-v3}
  hopper: {id: Hopper-v5}
  five_zone: {id: Eplus-5zone-hot-discrete-v1, objective: cost}
  five_zone_benchmark: {id: Eplus-5zone-hot-discrete-v1}
  datacenter: {id: Eplus-datacenter_dx-hot-discrete-v1}
  warehouse: {id: Eplus-warehouse-hot-discrete-v1}
  office: {id: RefBldgSmallOfficeNew2004_Chicago.idf, weather: USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw}

# Below, a section or setting that is left out has its default, and so has one whose value is `default`.
# That word keeps a key in the file, where `dvc exp run -S` can find it.

expert:                                   # ppo, unless a task names another method
  cartpole: {method: default}
  taxi: {method: q_learning}
  hopper: {method: sac, steps: 400000, gamma: 0.996}   # with a shorter view, it can settle for a few hops and a fall
  five_zone: {method: timeclock_search}   # or `timeclock`, the simple controller that it improves on
  office: {method: model_based}

demos:
  cartpole: {episodes: 25, held_out: default}
  taxi: {episodes: 200, held_out: default}
  lunar_lander: {episodes: 10, held_out: default}
  hopper: {episodes: 4, keep_every: 20, held_out: default}   # the GAIL paper's smallest set
  five_zone: {episodes: default, held_out: default}

q_tables:
  cartpole: {bins: default, steps: default, keep: default}
  taxi: {episodes: default, keep: default}

bc:
  cartpole: {updates: default, learning_rate: default}
  taxi: {updates: default, learning_rate: default}
  five_zone: {updates: default, learning_rate: default}

gail:
  cartpole: {warm_start: false, steps: default, learning_rate: default, generator: default, label_noise: default}
  taxi: {warm_start: false, steps: default, learning_rate: default, generator: default, label_noise: default}
  five_zone: {warm_start: default, steps: default, learning_rate: default, generator: default, label_noise: default}

hql:
  cartpole: {generator: default, discriminator: default, steps: default}
  taxi: {generator: default, discriminator: default, episodes: default}

ppo:
  taxi: {steps: default}

evaluation:
  cartpole: {episodes: default}
  taxi: {episodes: 1000}
  five_zone: {unseen_weather: default}
  five_zone_benchmark: {unseen_weather: true}
  datacenter: {unseen_weather: true}
  warehouse: {unseen_weather: true}

# The LunarLander thesis's exact settings. To run them, list them under study.variants.
ppo_thesis:
  lunar_lander:
    {steps: 2500000, n_envs: 16, net_arch: [64, 64], learning_rate: 0.001, n_steps: 1024, batch_size: 64, n_epochs: 5,
     gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01, vf_coef: 0.5, max_grad_norm: 0.5,
     anneal: false, normalise_observations: false, normalise_rewards: false}
dqn_thesis:
  lunar_lander:
    {steps: 500000, n_envs: 8, net_arch: [256, 256], learning_rate: 0.0007, batch_size: 128, buffer_size: 100000,
     learning_starts: 0, target_update_interval: 250, train_freq: 1, gradient_steps: 4, gamma: 0.99, n_steps: 1,
     exploration_fraction: 0.08, exploration_final_eps: 0.05, averaging: 0,
     anneal: false, normalise_observations: false, normalise_rewards: false}
