task: wvs_steer_fewshot_bra
class: !function harness_ext.tasks.wvs_steer_fewshot_bra
