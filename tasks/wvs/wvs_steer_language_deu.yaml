task: wvs_steer_language_deu
class: !function harness_ext.tasks.wvs_steer_language_deu
