task: wvs_steer_fewshot_chl
class: !function harness_ext.tasks.wvs_steer_fewshot_chl
