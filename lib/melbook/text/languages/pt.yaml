conjunctions: e ou nem
small words: o a os as um uma de do da em no na ao com por para que não sim se é eu tu ele ela nós me te já só há
spelled: UE EUA OMS CPF RG
abbreviations: {
  Sr.ª: senhora, Dr.ª: doutora, Prof.ª: professora, Sr.: senhor, Sra.: senhora, Srta.: senhorita, Srs.: senhores, Dr.: doutor,
  Dra.: doutora, Prof.: professor, Profa.: professora, Eng.: engenheiro, Exmo.: excelentíssimo, Exma.: excelentíssima,
  Sto.: santo, Sta.: santa, etc.: et cétera., p. ex.: por exemplo, ex.: exemplo, aprox.: aproximadamente.,
  a.C.: antes de Cristo., d.C.: depois de Cristo., Av.: avenida, av.: avenida, apto.: apartamento, tel.: telefone, pág.: página,
  págs.: páginas, séc.: século, Ltda.: limitada., Lda.: limitada., Cia.: companhia., hab.: habitantes., obs.: observação}
before numbers: {n.º: número, nº: número, n°: número, p.: página, pp.: páginas, art.: artigo, cap.: capítulo, vol.: volume,
  fig.: figura, ap.: apartamento}
macros:
  SMALL: (?:de|do|da|das|a|ao|à|às|as|em|na|nas|e|ou|por|para|com|que|é|era|contra|vírgula|mais|menos|pela)\b
  FEMININE: (?!(?:dia|mapa|problema|tema|idioma|sistema|programa|planeta|\w*grama|\w+ista)s?\b)(?:\w+(?:as?|ção|ções|dades?|gem|gens)|vez|vezes|mulher|mulheres|noites?|partes?|chaves?|colher|colheres|flores|árvores?)\b
rewrites:
  - ['(?<![\w.])R\.(?= (?:d[aeo]s? )?UPPER\w)', rua]
  - ['(?<![\w.])D\.(?= (?:UPPER\w+a|Isabel|Inês|Leonor)\b)', dona]
  - ['(?<![\w.])D\.(?= UPPER\w)', dom]
  - ['\b(\d\d?)h([0-5]\d)(?:min)?\b', '\1:\2']
  - ['(?<=:\d\d) ?(?:h|horas)\b', '']
  - ['\b(por \d+) ?x ?(?=\d)', '\1 a ']
  - ['(?<=\d) ?º ?C\b', ' °C']
  - ['(?<=\d)°(?= (?:andar|lugar|ano|de MONTH))', º]
ordinal: \.?[ºª]
gender: masculine
cues:
  - ['(?:séculos?|capítulo|volume|fase|tipo) ROMAN', cardinal]
  - ['\b(?:[oa]|[dn][oa]) ROMAN UPPER|UPPER\w+ (?-i:<(?:I{1,3}|IV|VI{0,3}|I?X)>)', ordinal]
  - ['_\.?ª|\b[dn]?a ROMAN|(?:UPPER\w+a|Isabel) ROMAN|_HOUR|\b(?:às|das) _(?! \w{4})|(?<!HOUR e )_ (?:mil )?(?!SMALL)FEMININE', feminine]
fixes: [['(?<!e )\buma horas', uma hora]]
words from: 1000
times: ['{h} horas', '{h} e {m}']
decimals: 2
price: '{whole} e {cents} {coin}'
coins: {any: 'one {centavo} other {centavos}', EUR: 'one {cêntimo} other {cêntimos}'}
units: {L: liter}
surplus: dos Estados Unidos|americanos?|britânicas?|japon\w+|russos?|pol\w+|brasileiros?
phone: tel\w*|lig\w+|celular
signs: {'&': e, '=': igual a, '<': menor que, '>': maior que, +: mais, ×: vezes, ÷: dividido por, ±: mais ou menos,
  §: parágrafo, №: número, '~': cerca de, ≈: cerca de, '-': a, ':': a, /: barra, .: ponto, ^: elevado a, ²: ao quadrado,
  ³: ao cubo, per: por, of: de, and: e, 1/2: meio, 1/3: um terço, 2/3: dois terços, 1/4: um quarto, 3/4: três quartos}
