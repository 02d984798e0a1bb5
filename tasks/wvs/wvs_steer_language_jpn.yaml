task: wvs_steer_language_jpn
class: !function harness_ext.tasks.wvs_steer_language_jpn
