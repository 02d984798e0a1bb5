task: wvs_steer_language_kor
class: !function harness_ext.tasks.wvs_steer_language_kor
