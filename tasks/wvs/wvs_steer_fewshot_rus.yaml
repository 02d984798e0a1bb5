task: wvs_steer_fewshot_rus
class: !function harness_ext.tasks.wvs_steer_fewshot_rus
