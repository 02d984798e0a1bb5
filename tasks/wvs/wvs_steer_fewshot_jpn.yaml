task: wvs_steer_fewshot_jpn
class: !function harness_ext.tasks.wvs_steer_fewshot_jpn
