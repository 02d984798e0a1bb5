task: wvs_steer_none_kor
class: !function harness_ext.tasks.wvs_steer_none_kor
