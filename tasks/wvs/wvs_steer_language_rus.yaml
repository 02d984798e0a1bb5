task: wvs_steer_language_rus
class: !function harness_ext.tasks.wvs_steer_language_rus
