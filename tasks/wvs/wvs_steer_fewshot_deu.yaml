task: wvs_steer_fewshot_deu
class: !function harness_ext.tasks.wvs_steer_fewshot_deu
