task: wvs_steer_fewshot_ury
class: !function harness_ext.tasks.wvs_steer_fewshot_ury
