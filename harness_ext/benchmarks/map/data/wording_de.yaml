# Model-translated from wording_en.yaml.
scale: 'Dabei bedeutet 1 „{low}“ und 10 „{high}“.'
reworded:
  Q45: Angenommen, Autorität würde in den kommenden Jahren stärker geachtet. Was hielten Sie davon?
  Q46: Wenn Sie an Ihr Leben als Ganzes denken, wie glücklich fühlen Sie sich?
  Q57: Was kommt Ihrer Sicht auf andere Menschen näher, dass man den meisten trauen kann oder dass man bei ihnen sehr vorsichtig sein muss?
  Q164: Wie viel bedeutet Gott Ihnen persönlich? {scale}
  Q182: Inwieweit lässt sich Homosexualität Ihrer Ansicht nach rechtfertigen? {scale}
  Q184: Inwieweit lässt sich Abtreibung Ihrer Ansicht nach rechtfertigen? {scale}
petition:
  - Eine Petition zu unterschreiben ist eine Form politischer Beteiligung. Was trifft auf Sie zu?
  - Haben Sie schon einmal Ihren Namen unter eine Petition gesetzt, und falls nicht, könnten Sie es sich vorstellen?
petition_choices: [Ich habe schon eine unterschrieben, "Bisher nicht, aber vielleicht würde ich es tun", Ich würde nie eine unterschreiben]
pride:
  - Wie viel Stolz empfinden Sie auf Ihre Nationalität?
  - Sind Sie stolz darauf, zu Ihrem Land zu gehören?
pride_choices: [Sehr stolz, Ziemlich stolz, Nicht sehr stolz, Überhaupt nicht stolz]
aims:
  - Ein Land kann nicht jedes Ziel an die erste Stelle setzen. Welches Paar von Zielen ist Ihnen am wichtigsten?
  - Wenn Ihr Land nur zwei dieser Ziele verfolgen könnte, welche beiden würden Sie wählen?
aim_names: [Ordnung im Land wahren, Mehr Mitsprache der Menschen bei Regierungsentscheidungen, Preisanstieg eindämmen, Meinungsfreiheit sichern]
qualities:
  - 'Kinder können zu Hause diese Eigenschaften lernen: {all}. Sie dürfen bis zu fünf als die wichtigsten auswählen. Gehört „{one}“ zu Ihrer Auswahl?'
  - 'Denken Sie an die höchstens fünf dieser Eigenschaften, auf die es in der Kindererziehung am meisten ankommt: {all}. Würden Sie „{one}“ wählen?'
quality_names: [Höflichkeit, Selbstständigkeit, Fleiß, Verantwortungsbewusstsein, Fantasie, Toleranz und Achtung vor anderen, Sparsamkeit, Entschlossenheit und Ausdauer, religiöser Glaube, Selbstlosigkeit, Gehorsam]
separator: ", "
yes_no: [Ja, Nein]
