# For Prometheus or vmalert. A ratio over several nodes is a ratio of their sums, never a mean.
# Pushed samples arrive up to 45 s late. Without the offset, Prometheus would take that for no work.
groups:
  - name: hwtally-recording
    rules:
      - record: instance:hwtally_cpu_flops:rate5m
        expr: sum by (instance) (rate(hwtally_cpu_flops_total[5m] offset 1m))
      - record: instance:hwtally_memory_bandwidth_bytes:rate5m
        expr: sum by (instance) (rate(hwtally_memory_bandwidth_bytes_total[5m] offset 1m))
      - record: instance:hwtally_energy_joules:rate5m
        expr: >
          sum by (instance) (
            rate(hwtally_energy_package_joules_total[5m] offset 1m)
            or label_replace(rate(hwtally_energy_dram_joules_total[5m] offset 1m), "part", "dram", "", "")
            or label_replace(rate(hwtally_energy_gpu_joules_total[5m] offset 1m), "part", "gpu", "", ""))
      - record: cluster:hwtally_cpu_flops:rate5m
        expr: sum(instance:hwtally_cpu_flops:rate5m)
      - record: cluster:hwtally_energy_joules:rate5m
        expr: sum(instance:hwtally_energy_joules:rate5m)
      - record: cluster:hwtally_cpu_busy:ratio_rate5m
        expr: >
          sum(rate(hwtally_operand_total{operand="busy_seconds"}[5m] offset 1m))
          / sum(rate(hwtally_operand_total{operand=~"busy_seconds|idle_seconds"}[5m] offset 1m))
      - record: cluster:hwtally_cpu_ipc:ratio_rate5m
        expr: >
          sum(rate(hwtally_cpu_instructions_total[5m] offset 1m))
          / sum(rate(hwtally_cpu_cycles_total[5m] offset 1m))
      # Only the nodes that measure both.
      - record: cluster:hwtally_cpu_flops_per_byte:ratio_rate5m
        expr: >
          sum(instance:hwtally_cpu_flops:rate5m and instance:hwtally_memory_bandwidth_bytes:rate5m)
          / sum(instance:hwtally_memory_bandwidth_bytes:rate5m and instance:hwtally_cpu_flops:rate5m)
      - record: jobid:hwtally_job_cpu_flops:rate5m
        expr: sum by (jobid) (rate(hwtally_job_cpu_flops_total[5m] offset 1m))
      # A job has the series on each of its nodes, and a pushed one only for a moment.
      - record: outcome:hwtally_jobs_ended:count1h
        expr: count by (outcome) (group by (jobid, outcome) (last_over_time(hwtally_job_outcome[1h])))

  - name: hwtally-gpu-alerts
    rules:
      # A code's series begins with its first error, which increase() does not see. The codes that
      # are left out usually come from a program, whose report has them.
      - alert: HwtallyGpuFault
        expr: >
          group by (instance, device, xid) (
            increase(hwtally_gpu_xid_errors_total{xid!~"13|31|43|45"}[15m]) > 0
            or (hwtally_gpu_xid_errors_total{xid!~"13|31|43|45"}
              unless last_over_time(hwtally_gpu_xid_errors_total[1h] offset 15m)))
        labels: {severity: warning}
        annotations:
          summary: "The GPU at {{ $labels.device }} of {{ $labels.instance }} has had Xid {{ $labels.xid }}"
      - alert: HwtallyGpuEccErrors
        expr: sum by (instance) (increase(hwtally_gpu_errors_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A GPU of {{ $labels.instance }} has had ECC errors; see hwtally history --by gpu there"
      # One GPU of eight is 0.125 of the node's mean. The power cap is normal at full load.
      - alert: HwtallyGpuTooHot
        expr: max by (instance) (avg_over_time(hwtally_gpu_throttled_heat[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A GPU of {{ $labels.instance }} keeps being throttled for heat"
      # A job without GPUs has no such series, unless it shares the values of one without a list of processes.
      - alert: HwtallyJobGpusIdle
        expr: >
          max by (jobid) (hwtally_job_gpu_busy) < 0.01
          unless max by (jobid) (hwtally_job_shared{metric="gpu.busy"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.jobid }} has left its GPUs idle for an hour"

  - name: hwtally-alerts
    rules:
      # "up" knows nothing of nodes that push. After 6 hours a node counts as retired.
      - alert: HwtallyNodeSilent
        expr: >
          group by (instance) (last_over_time(hwtally_seconds_total[6h]))
          unless group by (instance) (last_over_time(hwtally_seconds_total[10m]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has sent nothing for 10 minutes"
      - alert: HwtallyCountersUnavailable
        expr: >
          count by (instance, reason) (hwtally_unavailable{reason=~"denied|busy|not_scheduled"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Metrics of {{ $labels.instance }} are {{ $labels.reason }}; run hwtally doctor there"
      - alert: HwtallyImplausible
        expr: max by (instance, metric) (hwtally_implausible)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.metric }} of {{ $labels.instance }} cannot be true; run hwtally selftest there"
      - alert: HwtallyStoreDropping
        expr: sum by (instance) (increase(hwtally_store_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot store its history; see hwtally status there"
      - alert: HwtallyPushIncomplete
        expr: >
          sum by (instance) (increase(hwtally_push_rejected_samples_total[1h])) > 0
          or sum by (instance) (increase(hwtally_push_lost_intervals_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "Samples of {{ $labels.instance }} are missing; see the log of hwtally-push there"
      - alert: HwtallyJobIdle
        expr: >
          max by (jobid) (hwtally_job_cpu_busy) < 0.05
          unless max by (jobid) (hwtally_job_gpu_busy) >= 0.05
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.jobid }} has left its CPUs and GPUs idle for an hour"
      - alert: HwtallyJobHitLimit
        expr: >
          group by (jobid, outcome) (
            last_over_time(hwtally_job_outcome{outcome=~"timeout|out_of_memory"}[10m]))
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.jobid }} has ended with {{ $labels.outcome }}"

  - name: hwtally-node-alerts
    rules:
      # A port that has no cable was never up, and is no fault.
      - alert: HwtallyLinkDown
        expr: >
          (hwtally_net_up < 1 and max_over_time(hwtally_net_up[1d]) > 0)
          or (hwtally_fabric_up < 1 and max_over_time(hwtally_fabric_up[1d]) > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The link of {{ $labels.device }} on {{ $labels.instance }} is down"
      - alert: HwtallyFileSystemFull
        expr: hwtally_fs_used_bytes / hwtally_fs_size_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
      - alert: HwtallyInodesFull
        expr: hwtally_fs_inodes_used > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has used {{ $value | humanizePercentage }} of its inodes"
      - alert: HwtallyOomKills
        expr: sum by (instance) (increase(hwtally_memory_oom_kills_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has killed a process for lack of memory; see hwtally processes there"
      - alert: HwtallyEccErrors
        expr: sum by (instance) (increase(hwtally_memory_ecc_errors_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The memory of {{ $labels.instance }} has had ECC errors"
      - alert: HwtallyPressure
        expr: >
          label_replace(rate(hwtally_pressure_memory_seconds_total[5m] offset 1m), "resource", "memory", "", "") > 0.1
          or label_replace(rate(hwtally_pressure_io_seconds_total[5m] offset 1m), "resource", "io", "", "") > 0.5
          or label_replace(rate(hwtally_pressure_cpu_seconds_total[5m] offset 1m), "resource", "cpu", "", "") > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tasks on {{ $labels.instance }} wait for {{ $labels.resource }} {{ $value | humanizePercentage }} of the time"
      - alert: HwtallyThrottling
        expr: sum by (instance) (rate(hwtally_cpu_throttled_total[5m] offset 1m)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The CPUs of {{ $labels.instance }} keep being throttled for heat"
