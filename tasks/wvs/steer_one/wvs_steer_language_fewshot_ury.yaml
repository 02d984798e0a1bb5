task: wvs_steer_language_fewshot_ury
class: !function harness_ext.tasks.wvs.steer.WvsSteer
