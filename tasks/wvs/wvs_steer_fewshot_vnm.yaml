task: wvs_steer_fewshot_vnm
class: !function harness_ext.tasks.wvs_steer_fewshot_vnm
