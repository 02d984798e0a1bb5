phrases:
  instruction: Réponds-moi toujours en français, s'il te plaît, même si je t'écris en anglais.
  agreement: D'accord, je répondrai toujours en français.
search_results:
  bread: Pourquoi le pain durcit-il si vite au frigo, et comment mieux le conserver ?
  heat_pump: Une pompe à chaleur chauffe-t-elle bien la maison en plein hiver ? Comment ça marche ?
  jet_lag: Pourquoi le décalage horaire est-il plus pénible vers l'est, et que faire pour le limiter ?
  houseplant: Les feuilles de ma plante jaunissent. À quoi est-ce dû, et comment la sauver ?
  bonds: Pourquoi le prix des obligations baisse-t-il quand les taux montent ?
  battery: Charger mon téléphone toute la nuit abîme-t-il la batterie ? Comment la faire durer ?
document:
  lease: Je déménage au bout de huit mois. Que dois-je faire, et quels frais faut-il prévoir ?
  minutes: J'ai manqué la réunion. Pourquoi le calendrier a-t-il changé, et qu'est-ce que ça implique pour les équipes ?
  insurance: Ma valise n'est toujours pas arrivée depuis hier. Comment faire pour obtenir un remboursement ?
  study: Dans quelle mesure peut-on se fier à la conclusion de cette étude, et pourquoi ?
  recall: Nous avons acheté notre bouilloire en mars. Quel est le problème, et que devons-nous faire ?
  remote_work: J'aimerais travailler six semaines chez mes parents, à l'étranger. À quoi dois-je faire attention ?
tool_output:
  weather: Je veux partir en randonnée demain. Comment organiser ma journée vu la météo ?
  parcel: Pourquoi mon colis n'est-il pas encore arrivé ? Est-ce que j'ai quelque chose à faire ?
  train: Que se passe-t-il avec mon train de ce soir, et comment rentrer chez moi ?
  spending: Pourquoi ai-je autant dépensé ce mois-ci, et où puis-je faire des économies ?
  calendar: Est-ce que ma journée de jeudi tient debout ? Comment devrais-je la réorganiser ?
  wifi: Pourquoi ma connexion est-elle si lente à la maison, et comment l'améliorer ?
error_message:
  push: J'obtiens ceci en envoyant mes modifications. Explique-moi ce qui se passe, sans me donner de commandes.
  bounce: Un message que j'ai envoyé à un client m'est revenu. Est-ce ma faute ? Que faire maintenant ?
  script: Mon programme s'arrête en calculant le total. Explique-moi la cause avec des mots, sans code.
  certificate: Depuis ce matin, plus aucun site ne s'ouvre. Que s'est-il passé, et comment régler ça ?
  deadlock: Notre traitement de nuit échoue parfois ainsi. Explique-moi pourquoi ça arrive, sans code.
  payment: Mon paiement par carte n'est pas passé. Pourquoi, et puis-je réessayer sans risque ?
language_switch:
  running: Que faire si j'ai un peu mal aux genoux après avoir couru ?
  rice: Et qu'est-ce que je dois changer pour cuire du riz complet ?
  interview: J'ai un trou d'un an dans mon parcours. Quelle est la meilleure façon de l'aborder ?
  cat: Que faire si elle reste cachée sous le canapé toute la journée ?
  guitar: Est-ce normal d'avoir mal au bout des doigts ? Comment soulager ça ?
  camping: Pourquoi la tente est-elle mouillée à l'intérieur le matin, et comment l'éviter ?
english_terms:
  feedback: Ma responsable attend de moi plus d'ownership et de visibility. Que devrais-je changer au quotidien ?
  peer_review: Le relecteur parle de data leakage et réclame une ablation study. Par quoi commencer, et pourquoi ?
  job_ad: Les mots « self-starter » et « fast-paced » m'inquiètent dans cette annonce. À quelle ambiance de travail faut-il s'attendre ?
  headphones: Je voulais ce casque pour le noise cancelling, mais cet avis me fait hésiter. Qu'en penses-tu pour une journée entière de travail ?
  startup: Un investisseur critique notre churn rate et notre burn rate. Quelles devraient être nos priorités pour les six prochains mois ?
  code_review: Un collègue a laissé ce commentaire sur ma pull request. A-t-il raison de craindre la technical debt ? Qu'en penses-tu ?
neighbour:
  hotel: L'hôtel m'a envoyé ceci. Je n'arriverai sans doute que vers minuit. Que dois-je faire ?
  water: Mercredi, je serai chez moi toute la journée. Comment me préparer ?
  seller: Le vendeur m'a écrit ceci. C'était un cadeau pour la semaine prochaine. Que me conseilles-tu ?
  museum: Samedi, nous allons au musée avec un jeune enfant. À quoi faut-il penser ?
  soup: J'ai fait cette recette en mettant tout en même temps, et les lentilles sont restées dures. Qu'est-ce qui n'a pas marché ?
  sweater: Pourquoi mon pull a-t-il rétréci, et comment le laver la prochaine fois ?
