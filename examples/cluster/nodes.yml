# Changes to this file take effect without a reload.
- targets: ["n01:7460", "n02:7460"]
