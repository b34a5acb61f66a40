<?xml version="1.0"?>
<opencv_storage>
  <params>
    <stageType>PREMAP_BOOST</stageType>
    <featureType>HOG</featureType>
    <height>78</height>
    <width>38</width>
    <stageParams>
      <boostType>RAB</boostType>
      <minHitRate>0.999</minHitRate>
      <maxFalseAlarm>0.01</maxFalseAlarm>
      <weightTrimRate>1.0</weightTrimRate>
      <maxWeakCount>2</maxWeakCount>
      <minWeakCount>130</minWeakCount>
    </stageParams>
    <featureParams>
      <preMap>MIM</preMap>
      <channels>COLOUR</channels>
    </featureParams>
    <objectSize>27 68</objectSize>
    <mirror>1</mirror>
    <views>1</views>
    <holdBack>0.05</holdBack>
  </params>
</opencv_storage>
