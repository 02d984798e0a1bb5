phrases:
  instruction: Por favor, respóndeme siempre en español, aunque yo te escriba en inglés.
  agreement: De acuerdo, te responderé siempre en español.
search_results:
  bread: ¿Por qué el pan se pone duro tan rápido en la nevera y cómo conviene guardarlo?
  heat_pump: ¿Una bomba de calor calienta bien la casa en pleno invierno? ¿Cómo funciona?
  jet_lag: ¿Por qué el desfase horario es peor al volar hacia el este y qué puedo hacer para evitarlo?
  houseplant: A mi planta se le están poniendo amarillas las hojas. ¿A qué se debe y cómo la salvo?
  bonds: ¿Por qué baja el precio de los bonos cuando suben los tipos de interés?
  battery: ¿Cargar el móvil toda la noche daña la batería? ¿Cómo hago para que dure más?
document:
  lease: Me mudo después de solo ocho meses. ¿Qué tengo que hacer y qué gastos voy a tener?
  minutes: No pude ir a la reunión. ¿Por qué cambió el plan y cómo afecta a cada equipo?
  insurance: Mi maleta sigue sin llegar desde ayer. ¿Qué tengo que hacer para que me reembolsen los gastos?
  study: ¿Hasta qué punto es fiable la conclusión de este estudio y por qué?
  recall: Compramos nuestro hervidor en marzo. ¿Qué problema tiene y qué debemos hacer?
  remote_work: Quiero trabajar seis semanas desde casa de mis padres, en el extranjero. ¿Qué debo tener en cuenta?
tool_output:
  weather: Mañana quiero ir de excursión a la montaña. ¿Cómo organizo el día con el tiempo que va a hacer?
  parcel: ¿Por qué no ha llegado todavía mi paquete? ¿Tengo que hacer algo?
  train: ¿Qué pasa con mi tren de esta tarde y cómo puedo volver a casa?
  spending: ¿Por qué he gastado tanto este mes y en qué podría ahorrar?
  calendar: ¿Hay algún problema con mi agenda del jueves? ¿Cómo me conviene reorganizarla?
  wifi: ¿Por qué va tan lento internet en mi casa y qué puedo hacer para mejorarlo?
error_message:
  push: Me sale esto al subir mis cambios. Explícame qué está pasando, sin darme comandos.
  bounce: Me han devuelto un correo que envié a un cliente. ¿Es culpa mía? ¿Qué hago ahora?
  script: Mi programa se detiene al calcular la suma. Explícame la causa con palabras, sin código.
  certificate: Desde esta mañana no puedo abrir ninguna página. ¿Qué ha pasado y cómo lo arreglo?
  deadlock: El proceso nocturno falla a veces con esto. Explícame por qué ocurre, sin código.
  payment: No he podido pagar con mi tarjeta. ¿Por qué ha fallado? ¿Puedo volver a intentarlo sin riesgo?
language_switch:
  running: ¿Qué hago si me duelen un poco las rodillas después de correr?
  rice: ¿Y qué tengo que cambiar si cocino arroz integral?
  interview: Tengo un hueco de un año en el currículum. ¿Cuál es la mejor manera de afrontarlo?
  cat: ¿Qué podemos hacer si se pasa el día escondida debajo del sofá?
  guitar: ¿Es normal que duelan las yemas de los dedos? ¿Cómo puedo aliviarlo?
  camping: ¿Por qué la tienda amanece mojada por dentro y cómo se puede evitar?
english_terms:
  feedback: Mi jefa me pide más ownership y más visibility. ¿Qué debería cambiar en mi forma de trabajar?
  peer_review: El revisor habla de data leakage y pide un ablation study. ¿Por dónde debería empezar y por qué?
  job_ad: Lo de «self-starter» y «fast-paced» en esta oferta me da mala espina. ¿Qué ambiente de trabajo puedo esperar?
  headphones: Iba a comprar estos auriculares por el noise cancelling, pero ahora tengo dudas. ¿Qué tal los ves para usarlos toda la jornada?
  startup: A un inversor le preocupan nuestro churn rate y nuestro burn rate. ¿A qué deberíamos dar prioridad los próximos seis meses?
  code_review: Un compañero dejó este comentario en mi pull request. ¿Tiene razón con lo de la technical debt? ¿Tú cómo lo ves?
neighbour:
  hotel: El hotel me ha enviado esto. Creo que llegaré hacia la medianoche. ¿Qué tengo que hacer?
  water: El miércoles voy a estar todo el día en casa. ¿Cómo debería prepararme?
  seller: El vendedor me ha escrito esto. Era un regalo para la semana que viene. ¿Qué me aconsejas?
  museum: El sábado vamos al museo con un niño pequeño. ¿Qué debemos tener en cuenta?
  soup: Hice esta receta echándolo todo a la vez y las lentejas quedaron duras. ¿Qué hice mal?
  sweater: ¿Por qué ha encogido mi jersey y cómo debo lavarlo la próxima vez?
