task: wvs_steer_language_ury
class: !function harness_ext.tasks.wvs_steer_language_ury
