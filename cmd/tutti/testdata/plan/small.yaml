# Shards of known cost, and one table given by its shape.
name: small
topology:
  hosts: 2
  devices_per_host: 2
  hbm: 16GiB
  ddr: 64 GB
batch_size: 1024
tables:
  - name: catégorie
    placement: host
    shards:
      - &half {cost: 2.5, hbm: 4GiB}
      - *half
  - name: "<b>R&D</b>"
    placement: device
    shards:
      - {<<: *half, cost: 3, ddr: 32 GB}
  - name: 007
    placement: device
    shards: [{cost: 1.5, hbm: 8GiB}]
  - {name: users, rows: 1_000_000, width: 64, shardings: [row-wise]}
