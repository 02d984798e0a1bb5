task: wvs_steer_none_ury
class: !function harness_ext.tasks.wvs_steer_none_ury
