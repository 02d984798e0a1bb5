task: wvs_steer_none_jpn
class: !function harness_ext.tasks.wvs_steer_none_jpn
