task: wvs_steer_fewshot_kor
class: !function harness_ext.tasks.wvs_steer_fewshot_kor
