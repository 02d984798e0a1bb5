task: wvs_steer_fewshot_chn
class: !function harness_ext.tasks.wvs_steer_fewshot_chn
