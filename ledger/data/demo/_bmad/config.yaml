swarm:
  budget: 6
  wave: 4
