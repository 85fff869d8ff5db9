# The 26 embedding tables of MLPerf's DLRMv2, for the Criteo click logs.
# Rows, widths and pooling factors are the benchmark's; the cluster is an example.
name: Criteo DLRMv2
topology:
  hosts: 2
  devices_per_host: 4
  hbm: 24GiB
  ddr: 128GiB
  reserve: {hbm: 4GiB} # for the dense layers and their activations
batch_size: 8192
optimizer: row-wise-adagrad
tables:
  - {name: cat_0, rows: 40000000, width: 128, element: float32, pooling: 3}
  - {name: cat_1, rows: 39060, width: 128, element: float32, pooling: 2}
  - {name: cat_2, rows: 17295, width: 128, element: float32, pooling: 1}
  - {name: cat_3, rows: 7424, width: 128, element: float32, pooling: 2}
  - {name: cat_4, rows: 20265, width: 128, element: float32, pooling: 6}
  - {name: cat_5, rows: 3, width: 128, element: float32, pooling: 1}
  - {name: cat_6, rows: 7122, width: 128, element: float32, pooling: 1}
  - {name: cat_7, rows: 1543, width: 128, element: float32, pooling: 1}
  - {name: cat_8, rows: 63, width: 128, element: float32, pooling: 1}
  - {name: cat_9, rows: 40000000, width: 128, element: float32, pooling: 7}
  - {name: cat_10, rows: 3067956, width: 128, element: float32, pooling: 3}
  - {name: cat_11, rows: 405282, width: 128, element: float32, pooling: 8}
  - {name: cat_12, rows: 10, width: 128, element: float32, pooling: 1}
  - {name: cat_13, rows: 2209, width: 128, element: float32, pooling: 6}
  - {name: cat_14, rows: 11938, width: 128, element: float32, pooling: 9}
  - {name: cat_15, rows: 155, width: 128, element: float32, pooling: 5}
  - {name: cat_16, rows: 4, width: 128, element: float32, pooling: 1}
  - {name: cat_17, rows: 976, width: 128, element: float32, pooling: 1}
  - {name: cat_18, rows: 14, width: 128, element: float32, pooling: 1}
  - {name: cat_19, rows: 40000000, width: 128, element: float32, pooling: 12}
  - {name: cat_20, rows: 40000000, width: 128, element: float32, pooling: 100}
  - {name: cat_21, rows: 40000000, width: 128, element: float32, pooling: 27}
  - {name: cat_22, rows: 590152, width: 128, element: float32, pooling: 10}
  - {name: cat_23, rows: 12973, width: 128, element: float32, pooling: 3}
  - {name: cat_24, rows: 108, width: 128, element: float32, pooling: 1}
  - {name: cat_25, rows: 36, width: 128, element: float32, pooling: 1}
