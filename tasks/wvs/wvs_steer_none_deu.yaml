task: wvs_steer_none_deu
class: !function harness_ext.tasks.wvs_steer_none_deu
